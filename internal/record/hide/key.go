package hide

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"sync"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// HashLength is the length of a hash, which is HMAC-SHA-256 in lower-case hexadecimal.
const HashLength = 2 * sha256.Size

// Key hashes values. It is safe for concurrent use.
type Key struct{ hashers sync.Pool }

type hasher struct {
	mac  hash.Hash
	text []byte
}

// NewKey returns the key for a secret.
func NewKey(secret string) *Key {
	return &Key{sync.Pool{New: func() any { return &hasher{mac: hmac.New(sha256.New, []byte(secret))} }}}
}

// AppendHash appends the hash of a scalar: of its bytes, or else of its text. So a
// value has one hash in every format and output, and 12 has the same as "12".
func (k *Key) AppendHash(dst []byte, t *tape.Tape, cell tape.Cell) []byte {
	h := k.hashers.Get().(*hasher)
	defer k.hashers.Put(h)
	h.mac.Reset()
	if cell.Kind >= model.String {
		h.mac.Write(t.Bytes(cell))
	} else {
		h.text = t.AppendText(h.text[:0], cell)
		h.mac.Write(h.text)
	}
	h.text = h.mac.Sum(h.text[:0])
	return hex.AppendEncode(dst, h.text)
}
