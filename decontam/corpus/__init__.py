"""Find Python code in any text: a chat, a web page, a script or a source file."""
