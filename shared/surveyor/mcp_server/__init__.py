"""`surveyor mcp`: documentation for a coding agent, over the Model Context Protocol. It needs the `mcp` extra."""
