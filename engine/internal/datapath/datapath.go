// Package datapath holds what changes in a forward pass for data tokens only: a low-rank edit before
// each layer, and a bias on the reader's attention to them. It knows nothing of the cache or of how
// an adapter is fitted.
package datapath

// Adapter is a data path for one model. Base weights, commands, the frame and the reader are untouched.
type Adapter struct {
	// Model names the model for messages, and Fingerprint is what ties the adapter to it.
	Model, Fingerprint string
	Rank               int
	Layers             []Layer
}

// Layer edits a data row x, before the model's layer of the same index:
//
//	x += n·Downᵀ·Upᵀ + Shift,  where n = x / sqrt(mean(x²) + Epsilon)
type Layer struct {
	Down  []float32 // Rank rows of the model's width
	Up    []float32 // a row of Rank for each element of x
	Shift []float32
	// Gate is added to the reader's scores on data, one for each query head.
	Gate []float32
}

// Epsilon keeps the normalisation of a row finite.
const Epsilon = 1e-6
