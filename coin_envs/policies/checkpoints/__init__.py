"""RLlib checkpoints as policies. Only `modules` imports Ray and torch."""
