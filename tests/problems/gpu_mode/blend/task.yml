files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "task.py", "source": "task.py"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
lang: "py"
tests:
  - {"size": 8, "seed": 1}
  - {"size": 13, "seed": 2}
benchmarks:
  - {"size": 64, "seed": 3}
