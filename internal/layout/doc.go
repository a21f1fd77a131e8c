// Package layout has only tests, of the shape of the module: the order of its imports, its style, and api.txt.
package layout
