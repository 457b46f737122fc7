"""Arithmetic on boxes: conventions, transforms and measures."""
