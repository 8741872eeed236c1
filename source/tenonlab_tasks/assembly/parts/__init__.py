"""From a user's files to a ready assembly: `catalogue.find` turns ids into sources, and `assembly.load` reads one.

This module and the catalogue import nothing heavy, so that a command can refuse a wrong id at once.
"""
