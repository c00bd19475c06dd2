package api

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
)

// Identity tells one pod from another.
type Identity struct {
	// Name is its host's name, which in Kubernetes is the pod's.
	Name string `json:"name"`
	// Address is where it serves the API. It is empty for a member of a group that has not said.
	Address string `json:"address,omitempty"`
}

func (id Identity) String() string {
	if id.Address == "" {
		return id.Name
	}
	return id.Name + "@" + id.Address
}

var (
	announcement = regexp.MustCompile(`^[\w.-]{0,253}@[0-9a-f.:\[\]]{1,47}$`)
	notOfAName   = regexp.MustCompile(`[^\w.-]`)
)

// parseIdentity returns the zero Identity for any text that String has not made.
func parseIdentity(text string) Identity {
	if !announcement.MatchString(text) {
		return Identity{}
	}
	name, address, _ := strings.Cut(text, "@")
	return Identity{name, address}
}

// identityAt names this process. Where it listens on every interface, it gives the address of the first that others can reach.
func identityAt(listener net.Addr) Identity {
	name, _ := os.Hostname() // the address is enough
	at := listener.(*net.TCPAddr).AddrPort()
	ip := at.Addr().Unmap().WithZone("")
	if ip.IsUnspecified() {
		ip = outwardIP()
	}
	return Identity{notOfAName.ReplaceAllString(name, "-"), netip.AddrPortFrom(ip, at.Port()).String()}
}

func outwardIP() netip.Addr {
	best := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	all, _ := net.InterfaceAddrs() // loopback is then all that is known
	for _, each := range all {
		prefix, err := netip.ParsePrefix(each.String())
		ip := prefix.Addr()
		if err == nil && ip.IsGlobalUnicast() && (best.IsLoopback() || best.Is6() && ip.Is4()) {
			best = ip
		}
	}
	return best
}

// mayDial refuses an announced address at which no other pod can be. Loopback is only for pods that are all on one host's.
func (id Identity) mayDial(other Identity) error {
	own, _ := netip.ParseAddrPort(id.Address) // identityAt has made it
	at, err := netip.ParseAddrPort(other.Address)
	ip := at.Addr().Unmap()
	switch {
	case err != nil || !ip.IsGlobalUnicast() && !ip.IsLoopback():
		return fmt.Errorf("no pod can be at %s", other.Address)
	case ip.IsLoopback() && (other.Name != id.Name || !own.Addr().IsLoopback()):
		return errors.New("it listens only on its own loopback")
	}
	return nil
}
