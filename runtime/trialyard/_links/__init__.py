"""Ways to reach a participant, a hook or a datalog in another process."""
