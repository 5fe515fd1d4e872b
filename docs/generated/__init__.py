"""The parts of the manual that are computed from results/ and from the code."""
