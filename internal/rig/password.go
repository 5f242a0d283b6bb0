package rig

import "golang.org/x/crypto/bcrypt"

// HashPassword returns a hash for basic_auth. It is the cheapest kind, since the rig's passwords last for one run.
func HashPassword(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	return string(hash), err
}
