"""Recorded disassemblies, and the imitation reward's match against them."""
