//go:build !linux

package team

func yield() {}
