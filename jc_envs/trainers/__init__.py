"""What other libraries' trainers need in order to train a language model on our envs."""
