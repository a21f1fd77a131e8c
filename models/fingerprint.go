package models

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/divkv/divkv/kernels"
)

// Fingerprint identifies a model in any format and at any quantisation, unlike Hash. It covers the
// shape and the gains of the norms, which converters keep exactly and every full fine-tuning moves.
// A tuning that leaves the norms alone, as a merged LoRA does, has its base model's fingerprint.
func (c *Checkpoint) Fingerprint() (string, error) {
	k, h := &c.config, sha256.New()
	fmt.Fprintln(h, k.Family, k.Layers, k.Dim, k.FFN, k.Heads, k.KVHeads, k.HeadDim)
	if c.Synthetic() {
		fmt.Fprintln(h, c.name)
	}
	for layer := 0; layer < k.Layers && !c.Synthetic(); layer++ {
		gains, err := c.tensors[c.spell(block(layer)+cmp.Or(k.family.mark, "attn_norm")+".weight")].vector()
		if err != nil {
			return "", err
		}
		h.Write(kernels.Bytes(gains))
	}
	return hex.EncodeToString(h.Sum(nil)[:16]), nil
}
