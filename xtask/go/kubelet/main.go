// Command kubelet enters a cluster as kubeadm and a kubelet do, knowing only its address and a bootstrap token.
// It prints whom the server takes it for at each step.
//
//	kubelet URL ID.SECRET NODE
package main

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	authentication "k8s.io/api/authentication/v1"
	certificates "k8s.io/api/certificates/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
	bootstrap "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/jws"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: kubelet URL ID.SECRET NODE")
	}
	if err := enter(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func enter(url, token, node string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config, err := discover(ctx, url, token)
	if err != nil {
		return fmt.Errorf("discovery: %w", err)
	}
	config.BearerToken = token
	for _, step := range []string{"first certificate", "renewal"} {
		if err := introduce(ctx, config); err != nil {
			return fmt.Errorf("before the %s: %w", step, err)
		}
		if config, err = certify(ctx, config, node); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return introduce(ctx, config)
}

// discover trusts nothing that it reads until the token's signature has vouched for it.
func discover(ctx context.Context, url, token string) (*rest.Config, error) {
	client, err := kubernetes.NewForConfig(&rest.Config{Host: url, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return nil, err
	}
	info, err := client.CoreV1().ConfigMaps(meta.NamespacePublic).Get(ctx, bootstrap.ConfigMapClusterInfo, meta.GetOptions{})
	if err != nil {
		return nil, err
	}
	id, secret, _ := strings.Cut(token, ".")
	content, signature := info.Data[bootstrap.KubeConfigKey], info.Data[bootstrap.JWSSignatureKeyPrefix+id]
	if !jws.DetachedTokenIsValid(signature, content, id, secret) {
		return nil, fmt.Errorf("the signature %q is not the token's", signature)
	}
	published, err := clientcmd.Load([]byte(content))
	if err != nil {
		return nil, err
	}
	cluster := published.Clusters[""]
	if cluster == nil || cluster.Server != url {
		return nil, errors.New("cluster-info has no unnamed cluster at this address")
	}
	return &rest.Config{Host: url, TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData}}, nil
}

// certify returns a configuration whose only credential is a new certificate for the node.
func certify(ctx context.Context, config *rest.Config, node string) (*rest.Config, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	next := rest.AnonymousClientConfig(config)
	if next.KeyData, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(next.KeyData)
	if err != nil {
		return nil, err
	}
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	request, err := cert.MakeCSR(key, subject, nil, nil)
	if err != nil {
		return nil, err
	}
	usages := []certificates.KeyUsage{certificates.UsageDigitalSignature, certificates.UsageClientAuth}
	signer := certificates.KubeAPIServerClientKubeletSignerName
	name, uid, err := csr.RequestCertificateWithContext(ctx, client, request, "", signer, nil, usages, key)
	if err != nil {
		return nil, err
	}
	next.CertData, err = csr.WaitForCertificate(ctx, client, name, uid)
	return next, err
}

func introduce(ctx context.Context, config *rest.Config) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authentication.SelfSubjectReview{}, meta.CreateOptions{})
	if err != nil {
		return err
	}
	fmt.Println(review.Status.UserInfo.Username, strings.Join(review.Status.UserInfo.Groups, ","))
	return nil
}
