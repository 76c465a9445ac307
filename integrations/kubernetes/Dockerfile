FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends python3 python3-requests && rm -rf /var/lib/apt/lists
COPY ibshare-kube /opt/ibshare/
COPY ibshare_kube /opt/ibshare/ibshare_kube
USER 65532:65532
ENTRYPOINT ["/opt/ibshare/ibshare-kube"]
