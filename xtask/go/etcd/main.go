// Command etcd is the reference's store. Packaged builds are too old for Kubernetes 1.34,
// and `go install` refuses etcd's own module because of its replace directives.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
