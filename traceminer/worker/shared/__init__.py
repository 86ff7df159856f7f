"""What the judge and the kernel's process must do in the same way."""
