"""A labelling project: its store, its questions, and the learner that follows them."""
