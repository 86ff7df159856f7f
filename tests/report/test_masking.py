"""Secrets are masked in the forms that logs hold them in, and kernel code is left alone."""

import base64
import json
import random

import pytest

from tests.report import logs
from traceminer.support.masking import MASK, Masker

SECRETS = [
    ("/home/{}/run/cuda.cu(6): error", "alice"),
    ("File '/Users/{}/x.py'", "alice.smith"),
    (r"C:\Users\{}\kernels", "Alice Smith"),
    (r'"C:\\Users\\{}\\kernels"', "alice"),
    ("/global/homes/a/{}/runs", "alice"),
    ("projects/-Users-{}-kernels/log.jsonl", "alice"),
    ("Incorrect API key: {}.", "sk-proj-" + "Ab1" * 12),
    ("\\n{}\\n", "hf_" + "aB" * 17),
    ("use {}", "ghp_" + "a1" * 18),
    ("id {} here", "AKIA" + "A1" * 8),
    ("Authorization: Bearer {}", "abc123" * 4),
    ("export WANDB_API_KEY={}", "0a1b2c3d" * 5),
    ('{{"api_key": "{}"}}', "q" * 24),
    ("password = '{}'", "hunter22"),
    ("https://bob:{}@example.org/repo", "s3cret"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow+/=\nAAAA"),
    ('os.environ["X_API_KEY"] = "{}"', "plainword"),
    ("os.environ['SERVICE_TOKEN']='{}'", "a1b2c3d4e5"),
    ('os.environ.setdefault("X_API_KEY", "{}")', "9f8e7d6c5b4a39281706"),
    ('api_key: str = "{}"', "plainword"),
    ('def f(api_key: Optional[str] = "{}"):', "plainword"),
    ('auth_token: str | None = "{}"', "plainword"),
    ('API_KEY            = "{}"', "plainword"),
    ("aws_secret_access_key\t=   {}", "wJalr/K7MDENG+bPxRfiCY"),
    ('const char api_key[] = "{}";', "plainword"),
    ('api_key = (\n    "{}"\n)', "plainword"),
    ('password = "{}"', "correct horse & battery"),
    ("db:\n  password: {}\n  port: 5432", "correct horse & battery"),
    ("     7→DB_PASSWORD={}\n", "tr0ub&dor three"),
    ("env PGPASSWORD={} psql", "tr0ub&dor;(3)"),
    ('{{"command": "export DB_PASS=\\"{}\\"\\nls"}}', "correct horse"),
    ("tool --password {} --verbose", "hunter"),
    ("tool --password {}", "secret"),
    ("PGPASSWORD={}", "secret"),
    ("tool --db-password='{}'", "correct horse"),
    ('["tool", "--password", "{}"]', "hunter"),
    ("huggingface-cli login --token {}", "plainword"),
    ("curl -u bob:{} https://example.org", "tr0ub&dor"),
    ("curl -s \\\n  --user 'bob:{}' https://example.org", "correct horse"),
    ('curl -H "x-api-key: {}"', "abcd1234efgh"),
    ("sshpass -p {} ssh node", "hunter"),
    ("machine example.org login bob password {}", "hunter"),
    ("postgres://bob:{}@db/runs", "hun@ter"),
    ("token = '{}'", "123e4567-e89b-12d3-a456-426614174000"),
    ("api_key = '{}'", "Zq7" * 400),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_home_folders_and_keys_are_masked_without_moving_a_line(template, secret):
    text = template.format(secret)
    masked = Masker().mask(text)
    assert MASK in masked and not any(word in masked for word in secret.split())
    assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        logs.kernel(),
        "auto key = key_cache.data_ptr<float>(); token = token_ids_fp16_2d[i];",
        "max_tokens: 128000, mask_value_for_float32_inputs, task-specific-kernel-fusion-v2",
        "pk_offset_for_head_0_and_block_1 = rk_stage_2_intermediate",
        "/usr/include/c++/12/bits/stl_vector.h",
        "key = self.k_proj(x)\ntoken_ids = tl.load(ids_ptr + offsets)\ntoken = tokens[0]",
        'key = "model.layers.0.self_attn.q_proj.weight"; cache_key = f"{M}x{N}x{K}_float16"',
        '@triton.autotune(configs=configs, key=["M", "N", "K"])',
        "uint64_t key = 0x9E3779B97F4A7C15ULL; auto key = keyCacheFloat16x2Ptr;",
        "key: torch.Tensor = None, BLOCK_KEY: tl.constexpr = 64, MAX_TOKEN=4096",
        'pad_token = "<|endoftext|>"; SORT_KEY = "runtime_ms"; first_pass = true',
        'api_key = os.environ["OPENAI_API_KEY"]; Client(api_key=api_key, password=args.password)',
        "def login(password: str, token: str = None): return password == other",
        'export API_KEY="$API_KEY"; docker run -u 1000:1000 image; tool --password --help',
        "PASS: 5 of 5 trials. PWD=/work/kernels",
    ],
)
def test_ordinary_code_is_not_masked(text):
    assert Masker().mask(text) == text


KEY_LINES = base64.encodebytes(random.Random(0).randbytes(400)).decode().split()
KEY_FILE = ["-----BEGIN OPENSSH PRIVATE KEY-----", *KEY_LINES, "-----END OPENSSH PRIVATE KEY-----"]


@pytest.mark.parametrize("line", ["{n:6}→{text}", "{n}\t{text}", "id_rsa:{n}:{text}", "-{text}"])
@pytest.mark.parametrize("part", [slice(None), slice(4), slice(3, None)])
@pytest.mark.parametrize("encode", [str, json.dumps])
def test_a_private_key_is_masked_however_it_was_printed(line, part, encode):
    lines = [line.format(n=n, text=text) for n, text in enumerate(KEY_FILE, 1)]
    text, masker = encode("\n".join([*lines[part], "all done"])), Masker()
    masked = masker.mask(text)
    assert not any(secret in masked for secret in KEY_LINES[:-1])
    assert "all done" in masked and masked.count("\n") == text.count("\n")
    assert len(masker.secrets) == 1


def test_each_distinct_value_is_counted_once():
    masker, text = Masker(), f"API_KEY='sk-{'Ab1' * 9}' in /home/ann and /home/bo, --password x1"
    masked = masker.mask(text)
    assert masker.mask(text) == masker.mask(masked) == masked
    assert masker.summary.startswith("Masked 2 likely secrets and 2 user names.")
