# An action language model from labels alone, scored on the masked centre of each whole window.
goal: action-lm
name: action-lm
