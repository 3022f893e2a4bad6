// Command kopsnode joins a cluster as a kOps worker on bare metal does: with RSA keys and a key-based token.
// It prints the kubelet's certificate and key as JSON.
package main

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

const (
	day        = 24 * time.Hour
	backdating = 2 * day
	shortest   = 455 * day
	longest    = shortest + 31*day
)

// A profile is what one kind of certificate must say.
type profile struct {
	commonName    string
	organizations []string
	usage         x509.ExtKeyUsage
	hosts         []string
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: kopsnode URL CA_FILE MACHINE_KEY_FILE NODE [HOST...]")
	}
	machine, err := newMachine(os.Args[1], os.Args[2], os.Args[3], os.Args[4])
	if err == nil {
		err = join(machine, os.Args[5:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func newMachine(url, authorityFile, keyFile, name string) (*machine, error) {
	authority, err := os.ReadFile(authorityFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", authorityFile)
	}
	text, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s is not PEM", keyFile)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%s is not an ECDSA key", keyFile)
	}
	return &machine{url: url, roots: roots, name: name, key: key}, nil
}

func join(m *machine, hosts []string) error {
	reply, err := m.ask(request{APIVersion: apiVersion, IncludeNodeConfig: true})
	if err != nil {
		return fmt.Errorf("asking for the configuration: %w", err)
	}
	if reply.NodeConfig == nil || reply.NodeConfig.NodeupConfig == "" || len(reply.Certs) > 0 {
		return fmt.Errorf("asked for the configuration alone, and got %+v", reply)
	}

	profiles := map[string]profile{
		"kubelet":        {"system:node:" + m.name, []string{"system:nodes"}, x509.ExtKeyUsageClientAuth, nil},
		"kubelet-server": {m.name, nil, x509.ExtKeyUsageServerAuth, append([]string{m.name}, hosts...)},
		"kube-proxy":     {"system:kube-proxy", nil, x509.ExtKeyUsageClientAuth, nil},
	}
	keys, wanted := map[string]*rsa.PrivateKey{}, map[string]string{}
	for name := range profiles {
		if keys[name], err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
			return err
		}
		// kOps uses this label, although the content is not PKCS#1.
		if wanted[name], err = publicPEM("RSA PUBLIC KEY", &keys[name].PublicKey); err != nil {
			return err
		}
	}
	if reply, err = m.ask(request{APIVersion: apiVersion, Certs: wanted}); err != nil {
		return fmt.Errorf("asking for certificates: %w", err)
	}
	if reply.NodeConfig != nil || len(reply.Certs) != len(profiles) {
		return fmt.Errorf("asked for %d certificates alone, and got %+v", len(profiles), reply)
	}
	for name, profile := range profiles {
		if err := profile.check(reply.Certs[name], &keys[name].PublicKey, m.roots); err != nil {
			return fmt.Errorf("the certificate for %s: %w", name, err)
		}
	}

	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(keys["kubelet"])})
	return json.NewEncoder(os.Stdout).Encode([]string{reply.Certs["kubelet"], string(key)})
}

func (p profile) check(text string, key *rsa.PublicKey, roots *x509.CertPool) error {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return errors.New("it is not PEM")
	}
	got, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return err
	}
	usages := []x509.ExtKeyUsage{p.usage}
	if _, err := got.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: usages}); err != nil {
		return err
	}
	hosts := slices.Clone(got.DNSNames)
	for _, address := range got.IPAddresses {
		hosts = append(hosts, address.String())
	}
	left := time.Until(got.NotAfter)
	switch {
	case !key.Equal(got.PublicKey):
		return errors.New("it is for another key")
	case got.Subject.CommonName != p.commonName || !slices.Equal(got.Subject.Organization, p.organizations):
		return fmt.Errorf("its subject is %s", got.Subject)
	case got.IsCA || !slices.Equal(got.ExtKeyUsage, usages):
		return errors.New("it is good for more than its purpose")
	case !slices.Equal(slices.Sorted(slices.Values(hosts)), slices.Sorted(slices.Values(p.hosts))):
		return fmt.Errorf("its hosts are %v, not %v", hosts, p.hosts)
	case (time.Since(got.NotBefore)-backdating).Abs() > time.Hour || left < shortest-time.Hour || left > longest:
		return fmt.Errorf("it is good from %s to %s", got.NotBefore, got.NotAfter)
	}
	return nil
}
