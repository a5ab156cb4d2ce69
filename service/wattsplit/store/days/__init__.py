"""Every meter's days, and the fleet's sums. It is fed by `day` payloads alone."""
