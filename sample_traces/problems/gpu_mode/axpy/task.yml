description: Write 2 * x + y into the output buffer, and return it.
lang: py
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
tests:
  - {size: 1024, seed: 1}
  - {size: 1000, seed: 2}
benchmarks:
  - {size: 65536, seed: 3}
