"""Program graphs: the models that draw their edges, the laws, solvers and an interpreter."""
