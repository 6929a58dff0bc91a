"""Kernel ridge: β = (K + λI)⁻¹t with λ = 1/C, on ±1 targets when classifying."""
