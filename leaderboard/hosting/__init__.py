"""Running a board for others: who may do what, deploying, and sending to a hosted one."""
