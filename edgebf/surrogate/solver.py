from edgebf.fullwave.solver import solve_array as solve_array
