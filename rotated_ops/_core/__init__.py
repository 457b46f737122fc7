"""What every op stands on: the kernels, their registration with torch, checks and the NumPy adapter."""
