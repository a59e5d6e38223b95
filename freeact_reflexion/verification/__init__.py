"""Decides whether an attempt worked: verifiers, strategies, and the guarding of checks."""
