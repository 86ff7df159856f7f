"""Work out what an agent's calls did to its kernels, whatever the format of the log."""
