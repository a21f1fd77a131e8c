package tokenizer

import "slices"

// Byte-level vocabularies spell each byte as one printable character: visible Latin-1 as itself, and
// the other 68 bytes, in order, as U+0100 onwards. byteOf is -1 for a character that spells none.
var spellingOf, byteOf = func() (spelling [256]rune, bytes [256 + 68]int16) {
	next := rune(256)
	for b := range rune(256) {
		spelling[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			spelling[b], bytes[b] = next, -1
			next++
		}
		bytes[spelling[b]] = int16(b)
	}
	return spelling, bytes
}()

// appendUnspelled appends the bytes that token spells, and reports whether all of it spells bytes.
func appendUnspelled(dst []byte, token string) ([]byte, bool) {
	for _, r := range token {
		if int(r) >= len(byteOf) || byteOf[r] < 0 {
			return dst, false
		}
		dst = append(dst, byte(byteOf[r]))
	}
	return dst, true
}

// buildByteLevel makes the merge table and the word encoder. Plain holds the tokens that text may reach.
func (t *Tokenizer) buildByteLevel(v *Vocabulary, plain map[string]int32) (err error) {
	if t.merges, err = newMergeTable(v.Merges, plain, t.Control); err != nil {
		return err
	}
	for b := range t.merges.ofByte {
		t.merges.ofByte[b] = idOf(plain, string(spellingOf[b]))
	}
	ids := make([]int32, 0, len(plain))
	for _, id := range plain {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	if t.words, err = newWordEncoder(&t.tokens, ids, t.merges, t.pipeline.wholeWords); err != nil {
		return err
	}
	for _, token := range v.Added {
		delete(t.words.whole, token.Text) // it is found by its text, or else not at all
	}
	return nil
}
