"""The commands: each parses its arguments, calls the library and reports.

Every module here without a leading underscore, except `main`, is a command, and the first line of
its docstring is its line in `tenonlab --help`. Torch takes seconds to load, so a command imports
what needs it only after its arguments have been accepted.
"""
