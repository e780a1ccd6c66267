"""Where the joints put a tool, and which joints put it at a pose. MuJoCo is imported only when it is used."""
