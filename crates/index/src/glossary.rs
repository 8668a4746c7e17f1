//! Lets a request in Chinese find code that is named in English.

const GLOSSARY: &str = "\
    用户=user 密码=password 登录=login 注册=register 权限=permission 认证=auth 令牌=token 会话=session 账户=account \
    角色=role 订单=order 价格=price 折扣=discount 支付=pay 退款=refund 发票=invoice 库存=stock 购物车=cart 商品=product \
    金额=amount 货币=currency 客户端=client 服务器=server 请求=request 响应=response 连接=connect 超时=timeout \
    重试=retry 延迟=delay 代理=proxy 路由=route 重定向=redirect 上传=upload 下载=download 发送=send 接收=receive \
    邮件=email 消息=message 通知=notify 队列=queue 任务=task 线程=thread 进程=process 缓存=cache 过期=expire \
    数据库=database 查询=query 事务=transaction 迁移=migration 索引=index 字段=field 模型=model 表单=form 模板=template \
    渲染=render 视图=view 页面=page 分页=paginate 按钮=button 图片=image 配置=config 设置=setting 选项=option \
    参数=argument 命令=command 日志=log 错误=error 异常=exception 警告=warning 校验=validate 验证=validate 检查=check \
    解析=parse 格式=format 编码=encode 解码=decode 序列化=serialize 加密=encrypt 解密=decrypt 签名=sign 哈希=hash \
    压缩=compress 转换=convert 排序=sort 过滤=filter 搜索=search 查找=find 匹配=match 合并=merge 拆分=split \
    比较=compare 计算=calculate 统计=count 平均=average 总计=total 创建=create 添加=add 删除=delete 更新=update \
    保存=save 加载=load 读取=read 写入=write 导入=import 导出=export 复制=copy 关闭=close 启动=start 停止=stop \
    取消=cancel 目录=directory 路径=path 日期=date 时间=time 时区=timezone 字符串=string 列表=list 数组=array \
    内存=memory 状态=state 事件=event 插件=plugin 版本=version 地址=address 限制=limit 随机=random 报告=report \
    静态=static 收集=collect 中间件=middleware 证书=certificate 密钥=key 重置=reset 授权=authorize 退出=exit 注销=logout \
    初始化=init 监听=listen 订阅=subscribe 发布=publish 调度=schedule 定时=timer 回调=callback 异步=async 同步=sync \
    并发=concurrent 信号=signal 通道=channel 缓冲=buffer 端口=port 主机=host 域名=domain 握手=handshake 协议=protocol \
    请求头=header 转义=escape 替换=replace 截断=truncate 正则=regex 翻译=translate 语言=language 存储=storage \
    备份=backup 恢复=restore 回滚=rollback 提交=commit 插入=insert 批量=batch 聚合=aggregate 分组=group 清理=clean \
    刷新=refresh 安装=install 依赖=dependency 构建=build 编译=compile 部署=deploy 环境=environment 组件=component \
    菜单=menu 窗口=window 样式=style 颜色=color 主题=theme 评论=comment 标签=tag 附件=attachment 余额=balance \
    客户=customer 运费=shipping 优惠券=coupon 税率=tax 限流=throttle 分配=allocate 释放=release 节点=node";

/// The English for each known word in `text`.
pub fn english(text: &str) -> impl Iterator<Item = &'static str> {
    let pairs = if text.is_ascii() { "" } else { GLOSSARY }.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.filter(move |(chinese, _)| text.contains(chinese)).map(|(_, english)| english)
}
