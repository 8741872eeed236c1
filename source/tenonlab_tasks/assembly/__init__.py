"""Assembly and disassembly of a plug and a socket."""
