"""Variable scopes, resolved while rewriting: what each layer is called, and which are one."""
