// Package layout has only tests, of the shape of the module: the order of its imports, and api.txt.
package layout
