"""Legacy variables to new ones. The proof and the checkpoint converter share this."""
