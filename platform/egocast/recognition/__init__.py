"""What the wearer did: MTCN, action language models and rescoring."""
