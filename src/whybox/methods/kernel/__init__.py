"""KernelSHAP."""
