package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

const apiVersion = "bootstrap.kops.k8s.io/v1alpha1"

// Unset maps go out as null.
type request struct {
	APIVersion        string            `json:"apiVersion"`
	Certs             map[string]string `json:"certs"`
	KeypairIDs        map[string]string `json:"keypairIDs"`
	IncludeNodeConfig bool              `json:"includeNodeConfig"`
}

type response struct {
	Certs      map[string]string
	NodeConfig *struct {
		NodeupConfig string `json:"nodeupConfig"`
	} `json:"nodeConfig"`
}

// A machine has an enrolled key, and knows its server.
type machine struct {
	url   string
	roots *x509.CertPool
	name  string
	key   *ecdsa.PrivateKey
}

// ask makes one request. Its token must work neither for another body nor a second time.
func (m *machine) ask(message request) (*response, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	token, err := m.token(body)
	if err != nil {
		return nil, err
	}
	if _, err := m.post(token, slices.Concat(body, []byte(" ")), http.StatusForbidden); err != nil {
		return nil, fmt.Errorf("with an altered body: %w", err)
	}
	answer, err := m.post(token, body, http.StatusOK)
	if err != nil {
		return nil, err
	}
	if _, err := m.post(token, body, http.StatusForbidden); err != nil {
		return nil, fmt.Errorf("in a replay: %w", err)
	}
	var reply response
	if err := json.Unmarshal(answer, &reply); err != nil {
		return nil, err
	}
	return &reply, nil
}

func (m *machine) token(body []byte) (string, error) {
	keyID, err := publicPEM("PUBLIC KEY", &m.key.PublicKey)
	if err != nil {
		return "", err
	}
	bodyHash := sha256.Sum256(body)
	data, err := json.Marshal(map[string]any{
		"instance":    m.name,
		"keyID":       keyID,
		"requestHash": bodyHash[:],
		"timestamp":   time.Now().Unix(),
		"audience":    "kops.k8s.io/node-bootstrap",
	})
	if err != nil {
		return "", err
	}
	dataHash := sha256.Sum256(data)
	signature, err := ecdsa.SignASN1(rand.Reader, m.key, dataHash[:])
	if err != nil {
		return "", err
	}
	signed, err := json.Marshal(map[string][]byte{"signature": signature, "data": data})
	return "x-pki-tpm " + base64.StdEncoding.EncodeToString(signed), err
}

func (m *machine) post(token string, body []byte, expected int) ([]byte, error) {
	message, err := http.NewRequest(http.MethodPost, m.url+"/bootstrap", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	message.Header.Set("Content-Type", "application/json")
	message.Header.Set("Authorization", token)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: m.roots, MinVersion: tls.VersionTLS12}}
	defer transport.CloseIdleConnections()
	reply, err := (&http.Client{Transport: transport, Timeout: 15 * time.Second}).Do(message)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != expected {
		err = fmt.Errorf("got %s, not %d: %.200s", reply.Status, expected, answer)
	}
	return answer, err
}

func publicPEM(label string, key any) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})), err
}
