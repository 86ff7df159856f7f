"""What log analysis and the worker share. It imports only the standard library."""
