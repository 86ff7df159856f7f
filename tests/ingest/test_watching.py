import signal
import subprocess

from tests.commands import command, environment
from tests.logs import submission


def test_run_follows_an_experiment_until_it_is_interrupted(tmp_path):
    (tmp_path / "logs").mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    arguments = command("run", ".", "--watch")
    with subprocess.Popen(arguments, cwd=tmp_path, env=environment(), **pipes) as watcher:

        def one_round():
            lines = []
            while "Watching" not in (line := watcher.stdout.readline()):
                assert line, "".join(lines)
                lines.append(line)
            return "".join(lines)

        try:
            assert "No log could be read" in one_round()
            for problem in 1, 2:
                written = submission(tmp_path / ".git", False, problem=problem)  # not looked at
                written.rename(tmp_path / "logs" / written.name)
                assert f"1 new, 0 replaced, {problem - 1} unchanged" in one_round()
            assert (tmp_path / "traceminer-report" / "index.html").is_file()
        finally:
            watcher.send_signal(signal.SIGINT)
        assert watcher.wait() == 0
