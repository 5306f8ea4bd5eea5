"""Active learning from noisy tags: Abbasnejad et al.'s pipeline, and a stronger default."""
