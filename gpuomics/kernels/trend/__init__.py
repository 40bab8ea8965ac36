"""L1 trend filters of order 1: piecewise linear fits at uneven positions."""
