"""The roll: every meter, its health and its latest figures. Node and cluster each keep one."""
