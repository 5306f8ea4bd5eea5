"""How a learner asks and learns: the paper's method, the default, and the table of them."""
