"""Support vector machines: min ½‖w‖² + Σ costᵢ·max(0, 1 − yᵢ(wᵀxᵢ + b)), and its dual."""
