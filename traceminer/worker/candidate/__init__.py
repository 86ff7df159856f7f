"""The process in which the kernel runs. It is never given an expected output."""
