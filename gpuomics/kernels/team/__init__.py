"""What the team items of several kernels share."""
