"""Model classes: what each reaches, which release it ran on, and with which options."""
