"""What is added to the row losses. Each penalty minimises itself plus a quadratic model of them."""
