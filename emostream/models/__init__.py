"""Networks, back ends, ensemble selection and the bundles that hold them."""
