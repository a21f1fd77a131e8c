//go:build !linux && !darwin

package isa

func hasARMBF16() bool  { return false }
func madeByApple() bool { return false }
