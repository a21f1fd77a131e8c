package tokenizer

import "golang.org/x/text/unicode/norm"

func toNFC(text string) string { return norm.NFC.String(text) }
