name: wattsplit
